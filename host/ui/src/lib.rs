//! The right-click rows, the popup and the dashboard.
