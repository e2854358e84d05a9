"""The feeder: it reads cameras, numbers their frames and puts them into the pipeline."""
