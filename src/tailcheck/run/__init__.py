"""One run: the request, the steps in their order, and promotion."""
