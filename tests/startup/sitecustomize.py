"""Each Python that the tests start imports this. dbt spends a quarter of a short run collecting."""

import gc

gc.set_threshold(200_000, 50, 50)
