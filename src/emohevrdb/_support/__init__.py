"""Private plumbing: threads, safe writing, caches and progress bars."""
