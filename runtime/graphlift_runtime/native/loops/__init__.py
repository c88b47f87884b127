"""The loop IR: tensors as functions of an index, the steps that store them, and their fusion."""
