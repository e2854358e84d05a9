"""The feeder: it reads cameras, files and inboxes, and commits their frames a tick at a time.

`camera`, `numbering`, `window` and `crops` decide, and use no thread, clock or server. `loop` joins them to
the sources (`readers`, `inboxes`), to the threads that decode (`decoders`) and to Redis.
"""
