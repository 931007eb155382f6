from numba.core import caching

from gyropt.core.jit import jit_kernel


def halve_value(x):
    return x / 2


def test_kernel_runs_without_writable_cache_directory(monkeypatch):
    def raise_permission_error(self):
        raise PermissionError

    assert jit_kernel(halve_value).stats.cache_path is not None
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", raise_permission_error)
    kernel = jit_kernel(fastmath=True)(halve_value)
    assert kernel.stats.cache_path is None
    assert kernel(3) == 1.5
