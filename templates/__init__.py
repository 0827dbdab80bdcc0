"""All Stan text: the skeleton, the hierarchy forms and the function files."""
