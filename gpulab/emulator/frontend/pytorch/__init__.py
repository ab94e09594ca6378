"""The emulator's stand-in for PyTorch's C++ interface: headers in include/, the rest in src/."""
