"""The procedures that are particular to Xiao and Zhu (2021) and to Fan and Xu (2013)."""
