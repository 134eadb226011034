"""The optional planner: a chat model that writes the plan in place of the ready editor's reader."""
