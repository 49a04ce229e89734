"""Check one server for its owner, with the same probes, classifier and rules as a scan."""
