"""A module for each command. They import the libraries only when they run, and the heavy ones after reading."""
