"""Pictures and records of what each stage made of an input, for finding out where a face was lost."""
