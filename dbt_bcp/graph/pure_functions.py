"""The functions of sqlglot that give one value for each row, and the same for the same arguments.

Any other stops a rule, as does one that a later sqlglot adds. Left out on purpose are those that
draw random numbers (`encrypt` does), return rows, or read a file, an index, a model or the session.
"""

PURE_FUNCTIONS = frozenset(
    """Abs Acos Acosh AddMonths And Apply ApproxPercentileEstimate ApproxTopKEstimate Array ArrayAll
    ArrayAny ArrayAppend ArrayCompact ArrayConcat ArrayConstructCompact ArrayContainedBy
    ArrayContains ArrayContainsAll ArrayDistinct ArrayExcept ArrayFilter ArrayFirst ArrayInsert
    ArrayIntersect ArrayLast ArrayMax ArrayMin ArrayOverlaps ArrayPosition ArrayPrepend ArrayRemove
    ArrayRemoveAt ArrayReverse ArraySize ArraySlice ArraySort ArraySum ArrayToString ArraysZip Ascii
    Asin Asinh Atan Atan2 Atanh Base64DecodeBinary Base64DecodeString Base64Encode BitLength
    BitmapBitPosition BitmapBucketNumber BitmapCount BitwiseCount Booland Boolnot Boolor ByteLength
    Case Cast CastToStrType Cbrt Ceil CheckJson CheckXml Chr CityHash64 Coalesce CodePointsToBytes
    CodePointsToString Collation Compress Concat ConcatWs Contains Convert ConvertTimezone
    ConvertToCharset Cos Cosh CosineDistance Cot Coth Csc Csch Date DateAdd DateBin DateDiff
    DateFromParts DateFromUnixDate DateStrToDate DateSub DateToDateStr DateToDi DateTrunc Datetime
    DatetimeAdd DatetimeDiff DatetimeSub DatetimeTrunc Day DayOfMonth DayOfWeek DayOfWeekIso
    DayOfYear Dayname Decode DecodeCase DecompressBinary DecompressString Decrypt DecryptRaw Degrees
    DiToDate DotProduct Elt Encode EndsWith EqualNull EuclideanDistance Exp Extract Factorial
    FarmFingerprint Flatten Float64 Floor Format FromBase FromBase32 FromBase64 FromISO8601Date
    FromISO8601Timestamp FromISO8601TimestampNanos FromJson GenerateDateArray GenerateSeries
    GenerateTimestampArray GetExtract GetIgnoreCase Getbit Greatest Hex HexDecodeString Host Hour If
    Initcap Int64 IsArray IsAscii IsInf IsNan IsNullValue JSONArray JSONArrayAppend
    JSONArrayContains JSONArrayInsert JSONBContains JSONBContainsAllTopKeys JSONBContainsAnyTopKeys
    JSONBContainsTopKey JSONBDeleteAtPath JSONBExists JSONBExtract JSONBExtractScalar
    JSONBPathExists JSONBool JSONCast JSONExists JSONExtract JSONExtractArray JSONExtractScalar
    JSONFormat JSONKeys JSONKeysAtDepth JSONObject JSONRemove JSONSet JSONStripNulls JSONType
    JSONValueArray JarowinklerSimilarity JustifyDays JustifyHours JustifyInterval LastDay LaxBool
    LaxFloat64 LaxInt64 LaxString Least Left Length Levenshtein List Ln Log Lower LowerHex MD5
    MD5Digest MD5NumberLower64 MD5NumberUpper64 MakeInterval ManhattanDistance Map MapCat
    MapContainsKey MapDelete MapFromEntries MapInsert MapKeys MapPick MapSize Minute Month Monthname
    MonthsBetween Nanvl Negative NetFunc NextDay Normalize Nullif NumberToStr Nvl2 ObjectInsert
    ObjectTransform Or Overlay Pad ParseBignumeric ParseDatetime ParseIp ParseJSON ParseNumeric
    ParseTime ParseUrl Pi Pow PreviousDay Quarter Radians RangeBucket Reduce RegDomain RegexpCount
    RegexpExtract RegexpExtractAll RegexpFullMatch RegexpILike RegexpInstr RegexpLike RegexpReplace
    RegexpSplit RegexpSubstr Repeat Replace Reverse Right Rint Round RtrimmedLength SHA SHA1Digest
    SHA2 SHA2Digest SafeAdd SafeConvertBytesToString SafeDivide SafeFunc SafeMultiply SafeNegate
    SafeSubtract Sec Sech Second Sign Sin Sinh Soundex SoundexP123 Space Split SplitPart Sqrt
    StDistance StPoint StandardHash StartsWith StrPosition StrToDate StrToMap StrToTime StrToUnix
    String StringToArray StripNullValue Strtok StrtokToArray Struct StructExtract Stuff Substring
    SubstringIndex Tan Tanh Time TimeAdd TimeDiff TimeFromParts TimeSlice TimeStrToDate
    TimeStrToTime TimeStrToUnix TimeSub TimeToStr TimeToTimeStr TimeToUnix TimeTrunc Timestamp
    TimestampAdd TimestampDiff TimestampFromParts TimestampLtzFromParts TimestampSub TimestampTrunc
    TimestampTzFromParts ToArray ToBase32 ToBase64 ToBinary ToBoolean ToChar ToCodePoints ToDays
    ToDecfloat ToDouble ToMap ToNumber ToVariant Transform Translate Trim Trunc Try
    TryBase64DecodeBinary TryBase64DecodeString TryCast TryHexDecodeBinary TryHexDecodeString
    TryToDecfloat TsOrDiToDi TsOrDsAdd TsOrDsDiff TsOrDsToDate TsOrDsToDateStr TsOrDsToDatetime
    TsOrDsToTime TsOrDsToTimestamp Typeof Unhex Unicode UnixDate UnixMicros UnixMillis UnixSeconds
    UnixToStr UnixToTime UnixToTimeStr Upper VarMap Week WeekOfYear WeekStart WeightString
    WidthBucket XMLElement XMLGet Xor Year YearOfWeek YearOfWeekIso
    """.split()  # noqa: SIM905
)
