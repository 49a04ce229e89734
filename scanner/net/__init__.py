"""Conduct towards strangers is enforced here, where no probe or rule can forget it."""
