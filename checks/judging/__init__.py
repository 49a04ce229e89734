"""What a rule is, and how the rules are applied to an observation."""
