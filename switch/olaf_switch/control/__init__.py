"""The control plane's view of a loaded program. Every method is safe while packets flow."""
