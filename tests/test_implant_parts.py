from gyropt.physics.printability import MIN_THROAT_MM, MIN_WALL_MM


def test_every_family_builds_a_small_printable_part(implant_parts, tmp_path):
    seeds = range(100, 100 + len(implant_parts.FAMILIES))
    generated_parts = [implant_parts.generate_part(seed, tmp_path) for seed in seeds]
    assert {generated.family for generated in generated_parts} == set(implant_parts.FAMILIES)
    for generated in generated_parts:
        part = generated.build_part()
        assert 50 < part.shape.core.volume_mm3 / generated.cell_mm**3 < 300, generated
        assert part.infill.min_wall_mm > MIN_WALL_MM and part.infill.throat_mm > MIN_THROAT_MM, (
            generated
        )


def test_seed_determines_the_files(implant_parts, tmp_path):
    def read_core(seed):
        return implant_parts.generate_part(seed, tmp_path).core_path.read_bytes()

    assert read_core(3) == read_core(3) != read_core(3 + len(implant_parts.FAMILIES))
