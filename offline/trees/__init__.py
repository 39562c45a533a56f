"""Spanning trees and dendrograms: how they are built and cut."""
