"""The rules, one module a topic. `expect` holds what they share."""
