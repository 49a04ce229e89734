"""Who answered a request, and whether the endpoint is open, behind a wall or gone."""
