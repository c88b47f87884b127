"""From the steps of the loop IR to LLVM IR."""
