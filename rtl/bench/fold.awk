# Joins Verilator's C++ files, and makes a call of each function that repeats an earlier one.
# Verilator numbers its temporaries anew in each PE, and so would give each PE its own code.

/^(VL_INLINE_OPT |VL_ATTR_COLD )?void [A-Za-z0-9_]+\([A-Za-z0-9_]+\* vlSelf\) [{]$/ {
    print
    split($(NF - 2), heading, "(")
    for (count = 1; (getline line[count]) > 0 && line[count] != "}"; count++)
        part[count] = essence(line[count])
    key = heading[2] joined(1, count - 1)
    if (key in first)
        print "    " first[key] "(vlSelf);\n}"
    else {
        first[key] = heading[1]
        for (i = 1; i <= count; i++)
            print line[i]
    }
    next
}

{ print }

function essence(text) {
    if (index(text, "VL_DEBUG_IF"))
        return ""
    gsub(/ +/, "", text)
    gsub(/__[0-9]+__|__Vtableidx[0-9]+/, "__", text)
    return text
}

# By halves, since adding line after line to one string takes quadratic time.
function joined(low, high,    middle) {
    if (low >= high)
        return low == high ? part[low] : ""
    middle = int((low + high) / 2)
    return joined(low, middle) joined(middle + 1, high)
}
