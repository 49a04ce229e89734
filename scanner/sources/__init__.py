"""Where endpoints come from: a registry, a saved dump or a list."""
