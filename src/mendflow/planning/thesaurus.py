"""Everyday English that goals and agents use for the same thing. Embeddings know more."""

FILLER = """
a about also am an and any are as at be been being but by can could do does finally for from had has
have having he her his how i if in into is it its itself just lastly let like ll me my need next of
on onto or our please s she should so some than that the their them then there these they this those
to us ve via want was we were what whether when where which while who whose will with would you your
"""

# They say little about which agent is meant.
LIGHT = """
all answer apply calculate compute determine each every figure find get give given help id
input item
make number obtain output perform produce provide report result return run show specific specified
step string take tell text tool turn use using value work api again first one-by-one information
"""

# As the name of an input or an output, they say nothing about what it holds.
GENERIC = """
answer arg data in input item list n num number out output res result s str string text
v val value x y
"""

NEGATIONS = "no not without never dont don except excluding skip skipping"

NUMBERS = """
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen
seventeen eighteen nineteen
"""
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"

# Each is read as the words on its right, in goals and in agents alike.
PHRASES = {
    "double": "multiply 2",
    "twice": "multiply 2",
    "twofold": "multiply 2",
    "triple": "multiply 3",
    "treble": "multiply 3",
    "thrice": "multiply 3",
    "quadruple": "multiply 4",
    "tenfold": "multiply 10",
    "halve": "divide 2",
    "half": "divide 2",
    "hundred": "100",
    "one hundred": "100",
    "thousand": "1000",
    "one thousand": "1000",
    "dozen": "12",
    "square root": "sqrt",
    "by itself": "square",
    "times itself": "square",
    "second power": "square",
    "third power": "cube",
    "upper case": "uppercase",
    "capital letters": "uppercase",
    "lower case": "lowercase",
    "small letters": "lowercase",
    "white space": "whitespace",
    "take away": "subtract",
    "take off": "subtract",
    "knock off": "subtract",
    "add up": "sum",
    "how many": "count",
    "number of": "count",
    "how long": "length",
    "how far": "distance",
    "how much": "amount",
    "look up": "lookup",
    "work out": "compute",
    "figure out": "compute",
    "find out": "find",
    "set up": "create",
    "get rid": "remove",
    "back to front": "reverse",
    "flip the sign": "negate",
    "flip its sign": "negate",
    "change the sign": "negate",
    "change its sign": "negate",
    "e mail": "email",
    "per cent": "percent",
    "text message": "sms",
    "each one": "each",
    "one by one": "each",
    "log in": "login",
    "log out": "logout",
    "sign in": "login",
    "sign out": "logout",
    "check in": "checkin",
    "check out": "checkout",
    "smallest first": "ascending",
    "largest first": "descending",
    "smallest to largest": "ascending",
    "largest to smallest": "descending",
    "lowest to highest": "ascending",
    "highest to lowest": "descending",
}

# A line holds words that can stand for one another. Opposites never share one.
SYNONYMS = """
add plus increase increment raise bump append
add sum total altogether aggregate
subtract minus decrease decrement reduce deduct less lessen lower
multiply times product scale
divide quotient ratio
remainder modulo mod modulus
negate negative opposite invert
absolute abs magnitude
average mean avg
maximum max largest biggest highest greatest top
minimum min smallest lowest least
count tally length len size
round nearest
ceiling ceil up
floor down truncate
limit cap clamp clip bound
percent percentage pct
sort order rank arrange alphabetical alphabetize
ascending asc increasing
descending desc decreasing
reverse backwards flip mirror invert
unique distinct dedupe deduplicate duplicate repeat
filter keep select only retain
remove delete drop discard erase strip eliminate
trim strip whitespace space blank
clean tidy normalize normalise sanitize scrub
uppercase upper capitals caps shout
lowercase lower downcase
capitalize capitalise titlecase
split tokenize tokenise break separate
join concatenate concat combine merge glue
replace substitute swap
prefix prepend front
suffix append
shorten truncate abbreviate cut
summarize summarise summary digest condense
extract parse pull
format render display print
convert transform change exchange conversion
translate translation
classify categorize categorise category label triage
sentiment mood tone feeling
word token
character char letter
encode encrypt
decode decrypt
get fetch retrieve lookup load read find query search obtain view check
create make generate build compose produce write draft new
update modify change edit adjust alter amend
save store record persist log write
send deliver dispatch post mail
notify alert inform message notification tell
remind reminder
email mail
check validate verify confirm ensure test
open reopen
close shut resolve
start begin launch activate enable
stop halt end deactivate disable
lock secure
approve accept grant authorize
reject decline deny refuse
cancel revoke abort void
book reserve reservation
buy purchase order
pay payment charge settle
refund reimburse repay
price cost fee fare charge
amount sum total
discount rebate coupon reduction markdown
tax vat duty levy
shipping delivery postage freight carriage
invoice bill receipt
salary wage pay earnings
tip gratuity
currency money
usd dollar
eur euro
gbp pound sterling
jpy yen
customer client buyer shopper
user account member
employee staff worker
person people actor
company business firm organization
product goods article merchandise
stock inventory
quantity qty count
parcel package shipment
ticket issue case
meeting appointment conference
schedule agenda calendar itinerary
document doc file
image picture photo
movie film
song music track
car vehicle
flight plane airline
hotel accommodation room lodging
restaurant dining
location place position address
coordinates coords geocode latitude longitude
city town
country nation
postcode zip postal
weather forecast
temperature temp degrees
celsius centigrade
kilometre kilometer km
mile mi
metre meter
kilogram kg kilo
pound lb lbs
weight mass heavy
duration time
score rating grade mark
review comment feedback
details info information profile
recommend suggest
identifier id
phone telephone mobile
message msg
"""
