"""Is a kernel right? Running it on a problem, comparing it with PyTorch, and tracing it."""
