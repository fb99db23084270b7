"""A simulated market, for trying and testing Steelyard. It says nothing about any real one."""

from .market import Simulation, simulate_market

__all__ = ["Simulation", "simulate_market"]
