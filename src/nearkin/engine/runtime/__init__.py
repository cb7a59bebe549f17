"""What every part of the engine runs on: the compiled library, threads, memory and the layout of arrays."""
