"""What tests of whole devices teach: the fixtures, the solid metal, and the lattice in parts."""
