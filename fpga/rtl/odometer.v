// SPDX-License-Identifier: MIT
// Counts through words of up to 64 digits, the first of which is the most significant. It gives the
// first word in full, and of each later one only the digits from the first that changed.
module odometer (
    input  wire       clock,
    input  wire       restart,
    input  wire       enable,
    input  wire       set,        // a digit of the first word
    input  wire [5:0] set_place,
    input  wire [7:0] set_digit,
    input  wire [5:0] last_place,
    input  wire [7:0] last_digit,
    output wire       valid,
    output reg  [5:0] place,
    output reg  [7:0] digit,
    output wire       ends_word
);
    reg [7:0] first_word[0:63];
    reg [7:0] word[0:63];
    reg in_first_word;
    reg carrying;

    wire [5:0] next_place = restart ? 6'd0 : place + 6'd1;
    wire [7:0] current = carrying ? word[place] : digit;

    assign valid = enable && !carrying;
    assign ends_word = place == last_place;

    always @(posedge clock) begin
        if (set)
            first_word[set_place] <= set_digit;
        if (valid)
            word[place] <= digit;

        if (restart || (valid && !ends_word)) begin
            place <= next_place;
            digit <= restart || in_first_word ? first_word[next_place] : 8'd0;
            in_first_word <= restart || in_first_word;
            carrying <= 0;
        end else if (enable) begin
            in_first_word <= 0;
            digit <= current == last_digit ? 8'd0 : current + 8'd1;
            carrying <= current == last_digit && place != 0;
            if (current == last_digit && place != 0)
                place <= place - 6'd1;
        end
    end
endmodule
