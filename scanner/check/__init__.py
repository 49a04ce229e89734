"""One server, for its owner: the same probes, classifier and rules as a scan."""
