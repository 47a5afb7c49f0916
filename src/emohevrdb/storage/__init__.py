"""Where bytes come from: a folder, a zip or a URL, and the secrets that open them."""
