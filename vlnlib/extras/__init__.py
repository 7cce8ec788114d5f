"""What goes beyond the two papers, a folder for each idea. The core imports none of it.

Each is built from the core's public names, and declared as a user's own work would be.
"""
