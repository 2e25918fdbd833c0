# Writes the package `isa`, with the decoder's table: awk -f rtl/isa.awk isa/insns.def > isa.sv

# The 32 binary digits of "0x...".
function binary(hex,    digits, i, value, weight) {
    for (i = 3; i <= 10; i++) {
        value = index("0123456789abcdef", substr(hex, i, 1)) - 1
        for (weight = 8; weight >= 1; weight /= 2)
            digits = digits int(value / weight) % 2
    }
    return digits
}

# Lets the bits of an operand, such as "31:25,11:7", match anything.
function ignore(pattern, operand,    count, ends, i, bit) {
    count = split(BITS[operand], ends, /[:,]/)
    for (i = 1; i < count; i += 2)
        for (bit = ends[i + 1] + 0; bit <= ends[i] + 0; bit++)
            pattern = substr(pattern, 1, 31 - bit) "?" substr(pattern, 33 - bit)
    return pattern
}

function define(prefix, width, names, as_flags,    count, name, i) {
    count = split(names, name, " ")
    for (i = 1; i <= count; i++)
        printf "    localparam logic [%d:0] %s%s = %d;\n", width - 1, prefix, name[i],
               as_flags ? 2 ^ (i - 1) : i - 1
    print ""
}

BEGIN {
    FS = "[(), \t]+"
    BITS["XD"] = BITS["FD"] = BITS["X4"] = "11:7"
    BITS["X1"] = BITS["F1"] = BITS["U1"] = "19:15"
    BITS["X2"] = BITS["F2"] = BITS["U5"] = "24:20"
    BITS["X3"] = BITS["F3"] = "31:27"
    BITS["RM"] = "14:12"
    BITS["SIGNED"] = BITS["LOAD"] = BITS["CSR"] = "31:20"
    BITS["STORE"] = BITS["BRANCH"] = "31:25,11:7"
    BITS["UPPER"] = BITS["JUMP"] = "31:12"
    BITS["U4"] = "23:20"
    BITS["U6"] = "25:20"
    BITS["U8"] = BITS["FENCE"] = "27:20"
    BITS["ORDER"] = "26:25"
}

$1 == "NPU_INSN" {
    ops = ops " " $2
    pattern = ignore(binary($4), $6)
    count = split($5, operand, "|")
    for (i = 1; i <= count; i++)
        pattern = ignore(pattern, operand[i])
    operands = $5 == "0" ? "11'd0" : $5
    gsub(/\|/, " | ", operands)
    rows = rows sprintf("            32'b%s: look_up = {%s, %s, IMM_%s, CLASS_%s, ON_%s};\n",
                        pattern, $2, operands, $6, $7, $8)
}

END {
    print "// Generated from isa/insns.def by rtl/isa.awk."
    print "package isa;"
    define("", 8, "ILLEGAL" ops)
    define("", 11, "XD X1 X2 X3 X4 FD F1 F2 F3 U1 RM", 1)
    define("IMM_", 4, "NONE SIGNED LOAD STORE BRANCH UPPER JUMP U4 U5 U6 U8 CSR FENCE ORDER")
    define("CLASS_", 4, "ALU MULTIPLY DIVIDE FLOAT SPECIAL MEMORY LINK BRANCH SYSTEM ARRAY")
    define("ON_", 2, "NEITHER CORE LANES BOTH")
    print "    // A word's row of the table: {op, operands, immediate, class, place}."
    print "    function automatic logic [28:0] look_up(input logic [31:0] word);"
    print "        casez (word)"
    printf "%s", rows
    print "            default: look_up = {ILLEGAL, 11'd0, IMM_NONE, CLASS_SYSTEM, ON_NEITHER};"
    print "        endcase"
    print "    endfunction"
    print "endpackage"
}
