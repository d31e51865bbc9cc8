"""Numbers from a training's own log files: TensorBoard, CSV, JSON lines and offline wandb.

Each format's module has the two functions of `points.Format`, and holds one record at a time.
"""
