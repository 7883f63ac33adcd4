"""Reading a fitted model: tests of terms, tables and partial dependence."""
