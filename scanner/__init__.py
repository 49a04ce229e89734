"""All input and output: sources, the network, the scan folder, the command line and the demo."""
