"""Thin Nipype interfaces: load, call one plain function, save."""
