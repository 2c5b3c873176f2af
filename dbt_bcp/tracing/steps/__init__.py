"""One function for each axiom: given suspects among its rows, those among its inputs' rows."""
