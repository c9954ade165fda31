"""Something to read aloud. Any words in any language would do; these cover most sounds of English."""

SENTENCES = (
    "I left my blue jacket on the chair, just behind the garden door.",
    "Would you rather have soup tonight, or shall we cook rice and beans?",
    "The morning bus was full of noisy children on their way to the zoo.",
    "We should measure the shelf again before choosing a bigger mirror.",
    "Thick fog rolled over the harbour, and the ferry waited for an hour.",
    "Who moved the box of old toys from the top of the stairs?",
    "My neighbour grows peaches, plums and six kinds of yellow roses.",
    "Next June we hope to visit the mountains and sleep under the stars.",
    "A warm bath and a good book make a fine end to a very long day.",
    "Please remind me to charge the torch and oil the squeaky gate.",
    "How many eggs do you think we need for three large pancakes?",
    "The youngest puppy chewed my shoe, then fell asleep beside the fire.",
)
