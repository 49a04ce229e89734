"""Tool definitions: their validity, their structure and their hashes."""
