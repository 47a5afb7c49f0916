"""What the dataset is: its facts, names, tasks and errors. It is the lowest layer."""
