"""The controller: keeps the tables of a switch in step with a plan, over P4Runtime."""
