"""What a kernel should compute: `Problem`, and every ready-made one."""
