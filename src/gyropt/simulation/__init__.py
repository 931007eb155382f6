"""The virtual test of a whole part: contact, voxelisation, error control and export."""
