//! Stand-ins for herdr and the agents, and the scenarios that run on them.
