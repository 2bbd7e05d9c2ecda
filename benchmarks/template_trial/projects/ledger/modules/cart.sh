[ "$(cat rate.txt)" -gt 0 ]
