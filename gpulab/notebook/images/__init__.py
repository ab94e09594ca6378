"""Real images, before and after a kernel."""
