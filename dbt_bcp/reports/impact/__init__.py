"""The report of `impact`, and the pull-request comment."""
