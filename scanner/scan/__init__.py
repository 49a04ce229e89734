"""A scan from start to end, with its forecast, its status and the check of its plausibility."""
