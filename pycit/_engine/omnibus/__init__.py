"""The search for any dependence: functions of x, times functions of y, times functions of z."""
