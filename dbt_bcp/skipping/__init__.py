"""Which tests need not run: whenever one would fail, a test that runs fails in its place."""
