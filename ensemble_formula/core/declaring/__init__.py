"""How specs and fits are declared, documented and compared."""
