"""What `import gnaw` offers."""
