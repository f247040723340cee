// SPDX-License-Identifier: MIT
// MD5 (RFC 1321) of one block each clock, with a stage for each of the 64 operations.
module md5_pipeline (
    input  wire         clock,
    input  wire         flush,
    input  wire         valid,
    input  wire [511:0] block,
    output reg          ready,
    output reg  [127:0] digest  // with its first byte lowest
);
    localparam [31:0] A = 32'h67452301, B = 32'hefcdab89, C = 32'h98badcfe, D = 32'h10325476;
    localparam [2047:0] SINES = {
        256'hd76aa478_e8c7b756_242070db_c1bdceee_f57c0faf_4787c62a_a8304613_fd469501,
        256'h698098d8_8b44f7af_ffff5bb1_895cd7be_6b901122_fd987193_a679438e_49b40821,
        256'hf61e2562_c040b340_265e5a51_e9b6c7aa_d62f105d_02441453_d8a1e681_e7d3fbc8,
        256'h21e1cde6_c33707d6_f4d50d87_455a14ed_a9e3e905_fcefa3f8_676f02d9_8d2a4c8a,
        256'hfffa3942_8771f681_6d9d6122_fde5380c_a4beea44_4bdecfa9_f6bb4b60_bebfbc70,
        256'h289b7ec6_eaa127fa_d4ef3085_04881d05_d9d4d039_e6db99e5_1fa27cf8_c4ac5665,
        256'hf4292244_432aff97_ab9423a7_fc93a039_655b59c3_8f0ccc92_ffeff47d_85845dd1,
        256'h6fa87e4f_fe2ce6e0_a3014314_4e0811a1_f7537e82_bd3af235_2ad7d2bb_eb86d391
    };
    localparam [127:0] ROTATIONS = {
        8'd7, 8'd12, 8'd17, 8'd22, 8'd5, 8'd9,  8'd14, 8'd20,
        8'd4, 8'd11, 8'd16, 8'd23, 8'd6, 8'd10, 8'd15, 8'd21
    };

    // The word of the block that an operation adds.
    function integer word_of(input integer operation);
        case (operation / 16)
            0:       word_of = operation % 16;
            1:       word_of = (5 * operation + 1) % 16;
            2:       word_of = (3 * operation + 5) % 16;
            default: word_of = 7 * operation % 16;
        endcase
    endfunction

    // The operation of a round that adds a word.
    function [5:0] user_of(input integer word, input integer round);
        integer operation;
        begin
            user_of = 0;
            for (operation = 16 * round; operation < 16 * round + 16; operation = operation + 1)
                if (word_of(operation) == word)
                    user_of = operation[5:0];
        end
    endfunction

    reg [5:0] now;
    reg [63:0] in_stage;
    reg [1:0] in_history;

    genvar i;
    generate
        // Blocks do not travel down the pipeline: each stage looks back in time for its word.
        for (i = 0; i < 16; i = i + 1) begin : words
            localparam [23:0] AGES = {user_of(i, 3), user_of(i, 2), user_of(i, 1), user_of(i, 0)};
            wire [31:0] out0, out1, out2, out3;

            history past (
                .clock(clock), .now(now), .in(block[32 * i +: 32]), .ages(AGES),
                .out0(out0), .out1(out1), .out2(out2), .out3(out3));
        end

        for (i = 0; i < 64; i = i + 1) begin : stages
            localparam WORD = word_of(i);
            wire [31:0] a, b, c, d, next_a, next_b, next_c, next_d;
            wire [31:0] word = i < 16 ? words[WORD].out0 : i < 32 ? words[WORD].out1 :
                               i < 48 ? words[WORD].out2 : words[WORD].out3;

            if (i == 0) begin : first
                assign {a, b, c, d} = {A, B, C, D};
            end else begin : later
                assign a = stages[i - 1].next_a;
                assign b = stages[i - 1].next_b;
                assign c = stages[i - 1].next_c;
                assign d = stages[i - 1].next_d;
            end

            md5_stage #(
                .ROUND(i / 16), .ROTATION(ROTATIONS[8 * (15 - i / 16 * 4 - i % 4) +: 8])
            ) stage (
                .clock(clock), .word(word), .sine(SINES[32 * (63 - i) +: 32]),
                .a(a), .b(b), .c(c), .d(d),
                .next_a(next_a), .next_b(next_b), .next_c(next_c), .next_d(next_d));
        end
    endgenerate

    always @(posedge clock) begin
        now <= flush ? 6'd0 : now + 6'd1;
        in_history <= flush ? 2'd0 : {in_history[0], valid};
        in_stage <= flush ? 64'd0 : {in_stage[62:0], in_history[1]};
        ready <= in_stage[63] && !flush;
        digest <= {stages[63].next_d + D, stages[63].next_c + C,
                   stages[63].next_b + B, stages[63].next_a + A};
    end
endmodule
