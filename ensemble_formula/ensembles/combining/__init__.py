"""The rules that turn members' estimates into one."""
