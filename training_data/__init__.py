"""Scripts that turn public pictures into the COCO folders which the model card names."""
