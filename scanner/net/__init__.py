"""Everything that sends a request. Conduct towards strangers is enforced here, where no probe can forget it."""
